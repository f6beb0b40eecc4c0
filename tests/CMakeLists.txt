find_package(GTest REQUIRED)
include(GoogleTest)

if(LODE_SANITIZE STREQUAL "address")
  add_compile_options(-fno-sanitize=fuzzer-no-link)  # Only the product's coverage guides a fuzzer.
endif()

if(LODE_TEST_EMULATED_GPU)
  add_subdirectory(emulator)
endif()

add_library(lode_test_support STATIC)
lode_sources_by_folder(lode_test_support support/*.cc)
# On its own, so that it is not linked where libFuzzer brings a `main`.
set_source_files_properties(support/main.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(lode_test_support PUBLIC lode GTest::gmock)
target_compile_options(lode_test_support PUBLIC -O0)
target_compile_definitions(lode_test_support PRIVATE
  "LODE_SHARED_DIR=\"${PROJECT_SOURCE_DIR}/../shared\"")
if(TARGET lode_cuda_emulated)
  add_dependencies(lode_test_support lode_cuda_emulated)
  target_compile_definitions(lode_test_support PRIVATE LODE_TEST_EMULATED_GPU)
endif()

# One test program for a folder, such as ops_shape_test for ops/shape.
function(lode_test folder)
  string(MAKE_C_IDENTIFIER "${folder}_test" target)
  add_executable(${target})
  lode_sources_by_folder(${target} ${folder}/*.cc)
  target_link_libraries(${target} PRIVATE lode_test_support ${ARGN})
  set(seconds 600)
  if(LODE_SANITIZE)  # The plain kernels then take a quarter of an hour over the largest model.
    set(seconds 2400)
  endif()
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT ${seconds})
endfunction()

lode_test(framework)
lode_test(executor)
if(TARGET lode_cuda_emulated)
  lode_test(gpu lode_cuda_emulated)
  lode_test(device)
endif()

file(GLOB op_folders LIST_DIRECTORIES true RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS ops/*)
foreach(folder IN LISTS op_folders)
  lode_test(${folder} hwy::hwy)
endforeach()

lode_test(io)
lode_test(paddle_api paddle_inference)
add_dependencies(paddle_api_test paddle_api)
if(TARGET lode_cuda_emulated)
  target_compile_definitions(paddle_api_test PRIVATE LODE_TEST_EMULATED_GPU)
endif()
lode_test(tools)
add_dependencies(tools_test lode_cli ragged_classifier segment_chinese train_classifier)
target_compile_definitions(tools_test PRIVATE "LODE_CLI=\"$<TARGET_FILE:lode_cli>\"")

add_subdirectory(fuzz)
