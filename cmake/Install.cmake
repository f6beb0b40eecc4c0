# `cmake --install`: the command, the libraries, the headers, and a package for find_package(lode).
include(CMakePackageConfigHelpers)

# The plug-in is looked for beside the library, and the headers keep out of other projects' way.
set_target_properties(lode_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
install(TARGETS lode EXPORT lode LIBRARY DESTINATION lib COMPONENT runtime
  INCLUDES DESTINATION include include/lode)
install(TARGETS lode_cli RUNTIME DESTINATION bin COMPONENT runtime)

# The terms of the libraries whose code is in the binaries, as Debian gives them.
file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/bundled-packages.txt" packages)
foreach(package IN LISTS packages)
  install(FILES "/usr/share/doc/${package}/copyright" RENAME "${package}"
    DESTINATION share/licenses/lode COMPONENT runtime OPTIONAL)
endforeach()
install(FILES /usr/share/common-licenses/LGPL-2.1 /usr/share/common-licenses/MPL-2.0
  DESTINATION share/licenses/lode COMPONENT runtime OPTIONAL)
if(TARGET lode_cuda)
  install(TARGETS lode_cuda LIBRARY DESTINATION lib COMPONENT runtime)
endif()

install(FILES include/lode/lode.h DESTINATION include/lode)
install(FILES "${LODE_GENERATED_DIR}/ops/ops.h" DESTINATION include/lode/ops)
foreach(header application/op_library.h autodiff/backward.h optimizer/optimizer.h optimizer/schedules.h
    transforms/batching/batcher.h transforms/distribution/distribute.h transforms/export/export.h
    transforms/export/shipping.h)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ops/${header} DESTINATION include/lode/ops/${folder})
endforeach()
install(DIRECTORY framework executor DESTINATION include/lode FILES_MATCHING PATTERN "*.h"
  REGEX "executor/(compile|describe|run)|io/(checkpoint|pir)" EXCLUDE)
install(DIRECTORY ops/layers DESTINATION include/lode/ops FILES_MATCHING PATTERN "*.h")

install(EXPORT lode NAMESPACE lode:: FILE lode-targets.cmake DESTINATION lib/cmake/lode)
write_basic_package_version_file(lode-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/lode-config.cmake "${PROJECT_BINARY_DIR}/lode-config-version.cmake"
  DESTINATION lib/cmake/lode)
