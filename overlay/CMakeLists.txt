# share/npuvae/overlay is all that AMD's toolchain needs, in the build folder and once installed.
set(folder ${PROJECT_BINARY_DIR}/share/npuvae/overlay)

add_executable(npuvae-overlay-text write_text.cpp)
target_link_libraries(npuvae-overlay-text PRIVATE npuvae_device)
file(MAKE_DIRECTORY ${folder})
add_custom_command(OUTPUT ${folder}/overlay.mlir
  COMMAND npuvae-overlay-text > ${folder}/overlay.mlir DEPENDS npuvae-overlay-text VERBATIM)
add_custom_target(overlay_text ALL DEPENDS ${folder}/overlay.mlir)

foreach(source overlay/build_overlay.py device npu_kernels)
  cmake_path(GET source FILENAME name)
  if(NOT IS_SYMLINK ${folder}/${name})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${source} ${folder}/${name} SYMBOLIC)
  endif()
endforeach()

# The python3 on the path when this is built, since the toolchain lives in a virtual environment.
add_custom_target(overlay COMMAND python3 ${folder}/build_overlay.py USES_TERMINAL VERBATIM)
add_dependencies(overlay overlay_text)

install(FILES ${folder}/overlay.mlir build_overlay.py
  DESTINATION share/npuvae/overlay COMPONENT Runtime)
install(FILES ../device/core_abi.h DESTINATION share/npuvae/overlay/device COMPONENT Runtime)
install(DIRECTORY ../npu_kernels DESTINATION share/npuvae/overlay COMPONENT Runtime
  PATTERN host EXCLUDE PATTERN CMakeLists.txt EXCLUDE)
# One for each kernel set, if they have been built. A failed build leaves a folder beside them.
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/npuvae/ DESTINATION lib/npuvae COMPONENT Runtime OPTIONAL
  FILES_MATCHING PATTERN *.xclbin PATTERN overlay-build-* EXCLUDE)
