find_package(benchmark REQUIRED)

add_executable(kernel_bench kernel_bench.cc)
target_link_libraries(kernel_bench PRIVATE lode benchmark::benchmark)

add_executable(gpu_bench gpu_bench.cc)
target_link_libraries(gpu_bench PRIVATE lode)

add_executable(click_bench click_bench.cc)
target_link_libraries(click_bench PRIVATE lode)

add_executable(endurance endurance.cc)
target_link_libraries(endurance PRIVATE lode absl::str_format)
