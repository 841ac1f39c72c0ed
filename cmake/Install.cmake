include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/wiremill)
install(TARGETS wiremill wiremill_io EXPORT wiremill-targets LIBRARY COMPONENT runtime NAMELINK_COMPONENT development)
install(TARGETS wiremill_command RUNTIME COMPONENT runtime)
install(FILES ${wiremill_arrow_libraries} TYPE LIB COMPONENT arrow)
install(DIRECTORY include/wiremill TYPE INCLUDE COMPONENT development)
install(EXPORT wiremill-targets NAMESPACE wiremill:: FILE wiremill-config.cmake DESTINATION ${package_folder}
        COMPONENT development)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/wiremill-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/wiremill-config-version.cmake DESTINATION ${package_folder} COMPONENT development)
