lode_layer(ops)

# A folder that holds schemas is a family.
file(GLOB schemas CONFIGURE_DEPENDS */*.textproto)
list(TRANSFORM schemas REPLACE "/[^/]*$" "" OUTPUT_VARIABLE families)
list(REMOVE_DUPLICATES families)

set(out "${LODE_GENERATED_DIR}/ops")
list(TRANSFORM families REPLACE "^.*/([^/]*)$" "${out}/\\1/args.h" OUTPUT_VARIABLE generated)
list(TRANSFORM generated REPLACE "args.h$" "gradients.h" OUTPUT_VARIABLE gradients)
list(APPEND generated ${gradients} "${out}/defs.cc" "${out}/ops.cc" "${out}/ops.h" "${out}/cuda_kernels.h"
  "${out}/passes.h" "${out}/passes.cc" "${out}/pir_rules.cc" "${out}/schema_hash.cc")
# The CUDA plug-in can include any of these, so it loads only beside a library built from the same.
file(GLOB_RECURSE shared_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/framework/*.h *.h)
add_custom_command(
  OUTPUT ${generated} "${out}/ops.md" "${out}/_schema_tensor.py" "${out}/_schema_functional.py"
  COMMAND opgen "${out}" "${CMAKE_CURRENT_SOURCE_DIR}/passes.textproto" ${families} ${shared_headers}
  DEPENDS opgen passes.textproto ${schemas} ${shared_headers}
  COMMENT "Generating code from the op schemas")
target_sources(lode_ops PRIVATE ${generated})
set_source_files_properties("${out}/ops.cc" PROPERTIES COMPILE_OPTIONS -Os)

foreach(family IN LISTS families)
  file(GLOB sources CONFIGURE_DEPENDS "${family}/*/*.cc")
  lode_sources_as_unit(lode_ops "${family}" ${sources})
endforeach()
lode_sources_by_folder(lode_ops application/*.cc layers/*.cc transforms/*/*.cc)

# Highway compiles each of these once for every instruction set, by having the file include itself.
file(GLOB simd_sources CONFIGURE_DEPENDS simd/*/*.cc)
target_sources(lode_ops PRIVATE ${simd_sources})

# A product that the compiler fuses with a sum is not rounded, so `1 - x * 0.1` would be negative at
# x = 10 on one path and 0 on another. Kernels that want a fused multiply-add ask for it by name.
target_compile_options(lode_ops PRIVATE -ffp-contract=off)

target_include_directories(lode_ops PUBLIC "${LODE_GENERATED_DIR}")
# Eigen and xxHash are used as headers, so neither is needed at run time.
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
target_compile_definitions(lode_ops PRIVATE EIGEN_MPL2_ONLY EIGEN_NO_DEBUG)
target_link_libraries(lode_ops PUBLIC lode_framework PRIVATE Eigen3::Eigen hwy::hwy ${CMAKE_DL_LIBS})
