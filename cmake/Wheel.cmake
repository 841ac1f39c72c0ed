# The wheel holds the module and the native command, each with its own copy of the libraries that it needs:
# pip puts the two in folders whose distance is not known in advance.
set(command_libraries libexec/wiremill) # pip install --target drops lib/.
set_target_properties(wiremill_command PROPERTIES INSTALL_RPATH $ORIGIN/../${command_libraries})
set_target_properties(wiremill wiremill_io PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS wiremill_command DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
install(TARGETS wiremill wiremill_io LIBRARY DESTINATION ${SKBUILD_DATA_DIR}/${command_libraries} COMPONENT python NAMELINK_SKIP)
install(TARGETS wiremill LIBRARY DESTINATION wiremill/lib COMPONENT python NAMELINK_SKIP)

# Unlike RUNPATH, RPATH also serves the libraries' own libraries, and wins over LD_LIBRARY_PATH.
foreach(target wiremill wiremill_io wiremill_command _core)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endforeach()

install(CODE "
  include(\"${CMAKE_CURRENT_LIST_DIR}/CopyLibraries.cmake\")
  copy_libraries_of(\"$<TARGET_FILE:wiremill_command>\" \"${SKBUILD_DATA_DIR}/${command_libraries}\")
  copy_libraries_of(\"$<TARGET_FILE:_core>\" \"\${CMAKE_INSTALL_PREFIX}/wiremill/lib\")"
  COMPONENT python)
