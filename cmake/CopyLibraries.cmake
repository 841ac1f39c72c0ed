# Copies the other projects' libraries that a binary loads, apart from the C and C++ runtimes. Each gets the
# name that it is loaded by, because a wheel cannot hold links.
function(copy_libraries_of binary folder)
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${binary} RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|stdc\\+\\+|gcc_s)\\.so")
  list(FILTER libraries EXCLUDE REGEX "/libwiremill[^/]*$")
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(REAL_PATH ${library} contents)
    file(COPY_FILE ${contents} ${folder}/${name})
  endforeach()
endfunction()
