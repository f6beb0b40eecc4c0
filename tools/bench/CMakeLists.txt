find_package(benchmark REQUIRED)

add_executable(kernel_bench kernel_bench.cc)
target_link_libraries(kernel_bench PRIVATE lode benchmark::benchmark)

# These two use parts of the command.
add_executable(gpu_bench gpu_bench.cc "$<FILTER:$<TARGET_OBJECTS:lode_cli>,INCLUDE,cli.formats>")
add_executable(check_cases check_cases.cc "$<FILTER:$<TARGET_OBJECTS:lode_cli>,EXCLUDE,/main.cc>")
foreach(program gpu_bench check_cases)
  add_dependencies(${program} lode_cli)
  target_link_libraries(${program} PRIVATE lode absl::str_format simdjson::simdjson ${MINIZIP_LIBRARY})
endforeach()

add_executable(click_bench click_bench.cc)
target_link_libraries(click_bench PRIVATE lode)

add_executable(file_training file_training.cc)
target_link_libraries(file_training PRIVATE lode)

add_executable(endurance endurance.cc)
target_link_libraries(endurance PRIVATE lode absl::str_format)
