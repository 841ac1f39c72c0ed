add_library(wiremill_traffic STATIC
  traffic/capture_writer.cpp
  traffic/conversations.cpp
  traffic/frames.cpp
  traffic/generator.cpp)
target_include_directories(wiremill_traffic PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(wiremill_traffic PUBLIC wiremill wiremill_internals)

add_executable(wiremill-traffic traffic/main.cpp)
target_link_libraries(wiremill-traffic PRIVATE wiremill_traffic CLI11::CLI11)
target_compile_options(wiremill-traffic PRIVATE -O0)
install(TARGETS wiremill-traffic RUNTIME COMPONENT developer EXCLUDE_FROM_ALL)

# Here only so that the linter sees it; its own project builds it against an installed package.
add_executable(save_flows EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/cpp/save_flows.cpp)
target_link_libraries(save_flows PRIVATE wiremill::io)
