# The real plug-in's source, built against the double in place of XRT.
set(headers ${CMAKE_CURRENT_BINARY_DIR}/include)
foreach(name experimental/xrt_system experimental/xrt_version experimental/xrt_xclbin xrt_bo
             xrt_device xrt_hw_context xrt_kernel)
  file(CONFIGURE OUTPUT ${headers}/xrt/${name}.h
       CONTENT "#include \"tests/xrt/double/xrt_double.h\"\n")
endforeach()
npuvae_library(xrt_double SOURCES double/faults.cpp double/xrt_double.cpp PRIVATE npuvae_sim)
add_library(xrt_double_plugin MODULE ${PROJECT_SOURCE_DIR}/runtime/xrt/plugin/plugin.cpp)
target_include_directories(xrt_double_plugin PRIVATE ${headers})
target_link_libraries(xrt_double_plugin PRIVATE npuvae_xrt_double)
# It has a simulator of its own, beside the one in the program that loads it.
target_link_options(xrt_double_plugin PRIVATE LINKER:--exclude-libs=ALL)

add_library(npuvae_pretend_npu INTERFACE)
target_compile_definitions(npuvae_pretend_npu INTERFACE
  NPUVAE_DOUBLE_PLUGIN="$<TARGET_FILE:xrt_double_plugin>"
  NPUVAE_OVERLAY_TEXT="${PROJECT_BINARY_DIR}/share/npuvae/overlay/overlay.mlir")
add_dependencies(npuvae_pretend_npu xrt_double_plugin overlay_text)

npuvae_test(xrt_double
  SOURCES double_test.cpp
  LIBRARIES npuvae_device npuvae_pretend_npu npuvae_xrt_double)
if(NPUVAE_BUILD_COMPILER)
  npuvae_test(xrt_backend
    SOURCES backend_test.cpp
    LIBRARIES npuvae::npuvae npuvae_compiler npuvae_meta npuvae_pretend_npu npuvae_test_support)
endif()
# It compiles full-size decoders, which takes minutes with sanitizers.
if(NPUVAE_BUILD_COMPILER AND NOT NPUVAE_SANITIZE)
  npuvae_test(self_test
    SOURCES features_test.cpp job_comparison_test.cpp ladder_test.cpp
    LIBRARIES npuvae_check npuvae_doctor npuvae_import npuvae_pretend_npu npuvae_test_support)
endif()

# test_real_xrt.py builds this in the chroot. This only tells clang-tidy how it is compiled.
add_executable(xrt_probe EXCLUDE_FROM_ALL probe.cpp)
target_link_libraries(xrt_probe PRIVATE npuvae::npuvae npuvae_device)
