find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(lode_python NB_SUPPRESS_WARNINGS STABLE_ABI)  # In wheels, from Python 3.12 on.
lode_sources_by_folder(lode_python bindings/*.cc)
target_link_libraries(lode_python PRIVATE lode)

# The build tree gets a package that can be imported as it is, made of links to the sources.
set(package "${PROJECT_BINARY_DIR}/python/lode")
set_target_properties(lode_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package}" INSTALL_RPATH "$ORIGIN/lib")
file(MAKE_DIRECTORY "${package}")
file(GLOB entries RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/lode" CONFIGURE_DEPENDS lode/*)
list(FILTER entries EXCLUDE REGEX "\\.pyi$|^_schema_|__pycache__")  # `make lint` copies those here.
foreach(entry IN LISTS entries)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/lode/${entry}" "${package}/${entry}" SYMBOLIC)
endforeach()
set(generated _schema_tensor.py _schema_functional.py)
foreach(entry IN LISTS generated)
  file(CREATE_LINK "${LODE_GENERATED_DIR}/ops/${entry}" "${package}/${entry}" SYMBOLIC)
endforeach()
file(CREATE_LINK "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "${package}/bin" SYMBOLIC)
# As pip would. Where Python may not write bytecode, each import would compile the sources again.
add_custom_target(lode_python_bytecode ALL "${Python_EXECUTABLE}" -m compileall -q "${package}")
add_dependencies(lode_python_bytecode lode_ops)

if(NOT LODE_SANITIZE)  # Plain Python could not import the module.
  nanobind_add_stub(lode_python_stub MODULE _core OUTPUT "${package}/_core.pyi"
    PYTHON_PATH "${package}" DEPENDS lode_python)
  set(write_stub "${PROJECT_SOURCE_DIR}/tools/dev/write_method_stub.py")
  file(GLOB tensor_sources CONFIGURE_DEPENDS lode/tensor/*.py)
  add_custom_command(OUTPUT "${package}/_methods.pyi"
    COMMAND "${CMAKE_COMMAND}" -E env --modify "PYTHONPATH=path_list_prepend:${PROJECT_BINARY_DIR}/python"
      "${Python_EXECUTABLE}" -B "${write_stub}" "${package}/_methods.pyi"
    DEPENDS lode_python "${write_stub}" ${tensor_sources} "${LODE_GENERATED_DIR}/ops/_schema_tensor.py")
  add_custom_target(lode_python_method_stub ALL DEPENDS "${package}/_methods.pyi")
endif()

# A wheel installs the runtime component under lode/, beside these.
install(TARGETS lode_python LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
list(TRANSFORM generated PREPEND "${LODE_GENERATED_DIR}/ops/")
install(FILES "${package}/_core.pyi" "${package}/_methods.pyi" ${generated}
  DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
