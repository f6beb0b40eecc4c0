# lode_static_dependencies: private copies of the libraries that Lode uses, for binaries that must
# run without them. Named first in a link, it leaves nothing for the shared ones to supply.
set(archive "${PROJECT_BINARY_DIR}/libdependencies.a")
set(make_archive "${PROJECT_SOURCE_DIR}/tools/dev/static-dependencies" "${archive}")
add_custom_command(OUTPUT "${archive}" COMMAND ${make_archive}
  DEPENDS "${PROJECT_SOURCE_DIR}/cmake/static/CMakeLists.txt" USES_TERMINAL)
add_custom_target(lode_dependencies_archive DEPENDS "${archive}")
find_library(ZLIB_ARCHIVE libz.a)

add_library(lode_static_dependencies INTERFACE)
add_dependencies(lode_static_dependencies lode_dependencies_archive)
target_link_libraries(lode_static_dependencies INTERFACE "${archive}" "${ZLIB_ARCHIVE}")
target_link_options(lode_static_dependencies INTERFACE LINKER:--exclude-libs,ALL)

if(NOT LODE_SYSROOT)
  return()
endif()

# Only the link differs from an ordinary build, so the two share their compiled objects. A symbol
# that the older glibc lacks fails the link, or the wheel's audit.
execute_process(COMMAND ${make_archive} COMMAND_ERROR_IS_FATAL ANY)
find_library(MINIZIP_ARCHIVE libminizip.a REQUIRED)
link_libraries("${archive}" "${MINIZIP_ARCHIVE}" "${ZLIB_ARCHIVE}" pthread dl rt)
add_link_options("--sysroot=${LODE_SYSROOT}" "-B${LODE_SYSROOT}/usr/lib64"
  "-L${LODE_SYSROOT}/usr/lib64" "-L${LODE_SYSROOT}/lib64" -static-libstdc++
  LINKER:--exclude-libs,ALL LINKER:--undefined=__libc_single_threaded
  LINKER:--allow-shlib-undefined)  # This machine's libgcc_s asks for its own glibc.
