cmake_minimum_required(VERSION 3.25)
project(wiremill VERSION 0.1.0 DESCRIPTION "A C++ and CUDA engine for network data" LANGUAGES CXX)

set(WIREMILL_CUDA AUTO CACHE STRING "Build the GPU back end: ON, OFF, or AUTO for when nvcc is found")
option(WIREMILL_DEVELOPER "Build the tests, benchmarks and tools" OFF)

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Compilers.cmake)
include(cmake/Dependencies.cmake)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH $ORIGIN $ORIGIN/../${CMAKE_INSTALL_LIBDIR})

add_subdirectory(src)
add_subdirectory(cli)
include(cmake/Install.cmake)

if(WIREMILL_DEVELOPER)
  enable_testing()
  add_subdirectory(tools)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
