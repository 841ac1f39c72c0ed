# Defines the target wiremill_arrow: the system's Arrow and Parquet, or else those in the pyarrow wheel.
# wiremill_arrow_libraries names the files that must then be installed beside ours.
add_library(wiremill_arrow INTERFACE IMPORTED)
set(wiremill_arrow_libraries "")

find_package(Parquet CONFIG QUIET)
if(Parquet_FOUND AND Parquet_VERSION VERSION_GREATER_EQUAL 23)
  target_link_libraries(wiremill_arrow INTERFACE Parquet::parquet_shared Arrow::arrow_shared)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(pyarrow.__path__[0], end='')"
                OUTPUT_VARIABLE pyarrow_folder ERROR_QUIET)
file(GLOB arrow_library ${pyarrow_folder}/libarrow.so.[0-9][0-9][0-9][0-9])
file(GLOB parquet_library ${pyarrow_folder}/libparquet.so.[0-9][0-9][0-9][0-9])
if(NOT arrow_library OR NOT parquet_library)
  message(FATAL_ERROR "Arrow C++ was not found. Install it, or run:\n  ${Python_EXECUTABLE} -m pip install 'pyarrow==25.*'\n")
endif()
set(wiremill_arrow_libraries ${parquet_library} ${arrow_library})
target_include_directories(wiremill_arrow INTERFACE ${pyarrow_folder}/include)
target_link_libraries(wiremill_arrow INTERFACE ${wiremill_arrow_libraries})
