add_executable(flow-bench flow_bench.cpp)
target_link_libraries(flow-bench PRIVATE wiremill benchmark::benchmark)
install(TARGETS flow-bench RUNTIME COMPONENT developer EXCLUDE_FROM_ALL)
