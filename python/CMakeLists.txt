# Also a project of its own, which builds the module for another Python against an installed wiremill.
if(NOT TARGET wiremill::wiremill)
  cmake_minimum_required(VERSION 3.25)
  project(wiremill_python LANGUAGES CXX)
  find_package(wiremill REQUIRED)
endif()

find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_Development.Module_FOUND)
  message(FATAL_ERROR "Python's headers are missing. On Debian or Ubuntu:\n  sudo apt-get install python3-dev\n")
endif()
if(NOT nanobind_ROOT)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS
  bindings/clusters.cpp
  bindings/devices.cpp
  bindings/errors.cpp
  bindings/flows.cpp
  bindings/labels.cpp
  bindings/matrices.cpp
  bindings/module.cpp
  bindings/output.cpp
  bindings/quantiles.cpp
  bindings/scan.cpp
  bindings/signatures.cpp
  bindings/source.cpp
  bindings/tables.cpp)
target_link_libraries(_core PRIVATE wiremill::wiremill)

# The build folder holds the whole package, with links to the sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/wiremill)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)
file(GLOB sources CONFIGURE_DEPENDS wiremill/*.py wiremill/py.typed)
file(GLOB old_links ${package}/*.py)
file(REMOVE ${package}/py.typed ${old_links})
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

nanobind_add_stub(python_stub MODULE _core OUTPUT ${package}/_core.pyi PYTHON_PATH ${package} DEPENDS _core)

install(TARGETS _core DESTINATION wiremill COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${package}/_core.pyi DESTINATION wiremill COMPONENT python EXCLUDE_FROM_ALL)
