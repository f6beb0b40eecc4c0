# The plug-in's sources, compiled by the host compiler against an emulated CUDA runtime. A test that
# links to this library can include control.h; LODE_CUDA_PLUGIN makes Lode use it.
lode_add_plugin(lode_cuda_emulated cc)
target_sources(lode_cuda_emulated PRIVATE
  address_space.cc control.cc cublas.cc grid.cc machine.cc runtime.cc)
target_include_directories(lode_cuda_emulated PUBLIC include)
target_compile_definitions(lode_cuda_emulated PRIVATE
  LODE_CUDA_ARCHITECTURES="75" LODE_EMULATED_ARCHITECTURE=75
  LODE_CUDA_CACHE_MB=0  # A reused block would hold plausible values instead of garbage.
  LODE_CUBLAS_LIBRARY="$<TARGET_SONAME_FILE_NAME:lode_cuda_emulated>")
set_target_properties(lode_cuda_emulated PROPERTIES CXX_VISIBILITY_PRESET default UNITY_BUILD OFF)
target_compile_options(lode_cuda_emulated PRIVATE -fno-semantic-interposition)
set_source_files_properties(cublas.cc PROPERTIES COMPILE_OPTIONS -O3)

add_executable(emulator_tests backend_test.cc emulator_test.cc)
target_link_libraries(emulator_tests PRIVATE lode lode_cuda_emulated GTest::gmock_main)
gtest_discover_tests(emulator_tests)

if(TARGET lode_cuda)
  add_executable(no_driver_tests no_driver_test.cc)
  add_dependencies(no_driver_tests lode_cuda)
  target_link_libraries(no_driver_tests PRIVATE lode GTest::gmock_main ${CMAKE_DL_LIBS})
  gtest_discover_tests(no_driver_tests PROPERTIES ENVIRONMENT LODE_CUDA_PLUGIN=)
endif()
