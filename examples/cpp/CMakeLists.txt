# A project of its own. Build it against an installed wiremill:
#   cmake -S examples/cpp -B /tmp/example -DCMAKE_PREFIX_PATH=PREFIX && cmake --build /tmp/example
cmake_minimum_required(VERSION 3.25)
project(save_flows LANGUAGES CXX)

find_package(wiremill 0.1 REQUIRED)
add_executable(save_flows save_flows.cpp)
target_link_libraries(save_flows PRIVATE wiremill::io)
