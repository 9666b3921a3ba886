# share/npuvae/overlay is all that AMD's toolchain needs, in the build folder and once installed.
set(folder ${PROJECT_BINARY_DIR}/share/npuvae/overlay)

add_executable(npuvae-overlay-text write_text.cpp)
target_link_libraries(npuvae-overlay-text PRIVATE npuvae_device)
file(MAKE_DIRECTORY ${folder})
add_custom_command(OUTPUT ${folder}/overlay.mlir
  COMMAND npuvae-overlay-text > ${folder}/overlay.mlir DEPENDS npuvae-overlay-text VERBATIM)
add_custom_target(overlay_text ALL DEPENDS ${folder}/overlay.mlir)

# A copy, since Python would follow a link, and import from the sources.
configure_file(setup_npu.py ${folder}/setup_npu.py COPYONLY)
foreach(source build_overlay.py build_plugin.py install_toolchain.py self_test_report.py
               ../device ../npu_kernels ../runtime)
  cmake_path(GET source FILENAME name)
  if(NOT IS_SYMLINK ${folder}/${name})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${folder}/${name} SYMBOLIC)
  endif()
endforeach()

# setup-npu prints the estimated sizes beside the real ones. Users may lack the tools that make
# them, so they are made here, whenever the sources that are installed with them change.
find_program(NPUVAE_ESTIMATE_CLANG clang++-22)
find_program(NPUVAE_ESTIMATE_OPT opt-22)
if(NPUVAE_BUILD_COMPILER AND NPUVAE_ESTIMATE_CLANG AND NPUVAE_ESTIMATE_OPT AND NOT NPUVAE_SANITIZE)
  set(estimate ${folder}/size_estimate.txt)
  file(GLOB_RECURSE estimated CONFIGURE_DEPENDS
    size/*.py size/*.h size/*.hpp ../npu_kernels/*.cpp ../npu_kernels/*.h)
  # A figure above its limit is for a test to refuse, and does not stop the build.
  add_custom_command(OUTPUT ${estimate}
    COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/size/estimate_size.py > ${estimate}
            || grep -q "^code " ${estimate}
    DEPENDS ${estimated} build_overlay.py ../device/core_abi.h VERBATIM)
  add_custom_target(overlay_size_estimate ALL DEPENDS ${estimate})
  install(FILES ${estimate} DESTINATION share/npuvae/overlay COMPONENT Runtime)
endif()

# The python3 on the path when this is built, since the toolchain lives in a virtual environment.
add_custom_target(overlay COMMAND python3 ${folder}/build_overlay.py USES_TERMINAL VERBATIM)
add_dependencies(overlay overlay_text)

install(FILES ${folder}/overlay.mlir build_overlay.py build_plugin.py install_toolchain.py
              self_test_report.py setup_npu.py
  DESTINATION share/npuvae/overlay COMPONENT Runtime)
install(FILES ../device/core_abi.h DESTINATION share/npuvae/overlay/device COMPONENT Runtime)
install(DIRECTORY ../npu_kernels DESTINATION share/npuvae/overlay COMPONENT Runtime
  PATTERN host EXCLUDE PATTERN CMakeLists.txt EXCLUDE)
install(DIRECTORY ../runtime/xrt/plugin DESTINATION share/npuvae/overlay/runtime/xrt
  COMPONENT Runtime)
# One for each kernel set, if they have been built. A failed build leaves a folder beside them.
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/npuvae/ DESTINATION lib/npuvae COMPONENT Runtime OPTIONAL
  FILES_MATCHING PATTERN *.xclbin PATTERN overlay-build-* EXCLUDE)
