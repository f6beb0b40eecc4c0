# The plug-in's sources, compiled by the host compiler against an emulated CUDA runtime. A test that
# links to this library can include control.h; LODE_CUDA_PLUGIN makes Lode use it.
lode_add_plugin(lode_cuda_emulated cc)
target_sources(lode_cuda_emulated PRIVATE
  address_space.cc control.cc cublas.cc grid.cc machine.cc runtime.cc)
target_include_directories(lode_cuda_emulated PUBLIC include)
target_compile_definitions(lode_cuda_emulated PRIVATE
  LODE_CUDA_ARCHITECTURES="75" LODE_EMULATED_ARCHITECTURE=75
  LODE_CUDA_CACHE_MB=0  # A reused block would hold plausible values instead of garbage.
  LODE_CUBLAS_WORKSPACE_KB=16  # The least that cuBLAS asks for, to suit tests of a small GPU.
  LODE_CUBLAS_LIBRARY="$<TARGET_SONAME_FILE_NAME:lode_cuda_emulated>")
set_target_properties(lode_cuda_emulated PROPERTIES CXX_VISIBILITY_PRESET default)
set_source_files_properties(cublas.cc PROPERTIES COMPILE_OPTIONS -O3)

# In a folder of its own, which a test puts on LD_LIBRARY_PATH.
add_library(lode_nvml_emulated MODULE nvml.cc)
set_target_properties(lode_nvml_emulated PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/emulated")

add_executable(emulator_test backend_test.cc emulator_test.cc)
target_link_libraries(emulator_test PRIVATE lode lode_cuda_emulated GTest::gmock_main)
target_compile_options(emulator_test PRIVATE -O0)
gtest_discover_tests(emulator_test DISCOVERY_MODE PRE_TEST)

if(TARGET lode_cuda)
  add_executable(no_driver_test no_driver_test.cc)
  add_dependencies(no_driver_test lode_cuda)
  target_link_libraries(no_driver_test PRIVATE lode GTest::gmock_main ${CMAKE_DL_LIBS})
  gtest_discover_tests(no_driver_test PROPERTIES ENVIRONMENT LODE_CUDA_PLUGIN=)
endif()
