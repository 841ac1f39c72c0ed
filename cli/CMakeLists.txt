add_executable(wiremill_command
  cluster_command.cpp
  devices_command.cpp
  flows_command.cpp
  main.cpp
  output.cpp
  preview.cpp
  process.cpp
  progress_bar.cpp
  quantiles_command.cpp
  report.cpp
  scan_command.cpp
  terminal.cpp)
set_target_properties(wiremill_command PROPERTIES OUTPUT_NAME wiremill)
target_link_libraries(wiremill_command PRIVATE wiremill_io wiremill_internals CLI11::CLI11)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O1)
