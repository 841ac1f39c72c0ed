add_executable(wiremill-tests
  support/flow_run.cpp
  support/random_traffic.cpp
  support/scan_run.cpp
  core/cells_test.cpp
  cluster/kmeans_test.cpp
  core/core_test.cpp
  core/matrix_test.cpp
  core/text_table_test.cpp
  packet/decode_test.cpp
  capture/reader_test.cpp
  flow/cases_test.cpp
  flow/clock_test.cpp
  flow/invariance_test.cpp
  flow/layouts_test.cpp
  flow/live_test.cpp
  flow/model_test.cpp
  flow/options_test.cpp
  flow/rules_test.cpp
  input/input_test.cpp
  label/label_test.cpp
  names/names_test.cpp
  quantile/exact_test.cpp
  quantile/sketch_test.cpp
  scan/inputs_test.cpp
  scan/matcher_test.cpp
  scan/traffic_test.cpp
  signature/signature_test.cpp)
target_include_directories(wiremill-tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(wiremill-tests PRIVATE wiremill_traffic wiremill::io GTest::gmock_main system::cctz)
# What the tests exercise is optimised in the library; their own code is mostly macros.
target_compile_options(wiremill-tests PRIVATE -O0)
install(TARGETS wiremill-tests RUNTIME COMPONENT developer EXCLUDE_FROM_ALL)

add_test(NAME library COMMAND wiremill-tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
