# Stands in for part of third_party/dependencies.cmake in the wheel that scripts/build-wheel makes.
# The code is compiled as ever. It is linked against an old glibc, so that whatever only a newer one
# has fails to link, and with the static archives of what a user's machine may lack.
set(here ${CMAKE_CURRENT_LIST_DIR})

# The root has no compiler, so Clang must be told where its own runtime lies.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-libgcc-file-name
  OUTPUT_VARIABLE libgcc OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
cmake_path(GET libgcc PARENT_PATH gcc_folder)
add_link_options(-fuse-ld=lld-22 --sysroot=${NPUVAE_MANYLINUX_ROOT} --gcc-install-dir=${gcc_folder}
  -static-libstdc++ LINKER:--exclude-libs=ALL LINKER:--gc-sections LINKER:--as-needed
  # Debian's libgcc_s asks for Debian's glibc, and a user's will ask for the user's.
  LINKER:--allow-shlib-undefined)

add_library(npuvae_newer_glibc STATIC ${here}/newer_glibc.c)
# libgcc comes before libgcc_s, whose older releases cannot convert halves.
link_libraries($<BUILD_INTERFACE:npuvae_newer_glibc> ${libgcc} pthread dl)

# Debian has no archives of these two.
add_library(npuvae_fmt STATIC ${here}/fmt.cpp)
# As Debian's has it, so that a compiler cache can serve this build and the ordinary one.
target_compile_definitions(npuvae_fmt PUBLIC FMT_SHARED)
add_library(fmt::fmt ALIAS npuvae_fmt)
add_library(npuvae_spdlog INTERFACE)
target_compile_definitions(npuvae_spdlog INTERFACE SPDLOG_FMT_EXTERNAL)
add_library(spdlog::spdlog ALIAS npuvae_spdlog)

# Nor has it one of ONNX's messages. They are generated again, with reflection for the importer.
find_package(Protobuf REQUIRED)
find_file(NPUVAE_ONNX_SCHEMA onnx/onnx.proto REQUIRED)
file(READ ${NPUVAE_ONNX_SCHEMA} schema)
string(REPLACE LITE_RUNTIME SPEED schema "${schema}")
set(messages ${PROJECT_BINARY_DIR}/messages)
file(CONFIGURE OUTPUT ${messages}/onnx/onnx.proto CONTENT "@schema@" @ONLY)
add_custom_command(OUTPUT ${messages}/onnx/onnx.pb.cc ${messages}/onnx/onnx.pb.h
  COMMAND protobuf::protoc --cpp_out=. onnx/onnx.proto
  WORKING_DIRECTORY ${messages} DEPENDS ${messages}/onnx/onnx.proto VERBATIM)
add_library(onnx_proto STATIC ${messages}/onnx/onnx.pb.cc)
target_include_directories(onnx_proto SYSTEM PUBLIC ${messages})
target_compile_options(onnx_proto PRIVATE ${NPUVAE_LIGHT_OPTIMIZATION})
find_library(NPUVAE_PROTOBUF libprotobuf.a REQUIRED)
target_link_libraries(onnx_proto PUBLIC ${NPUVAE_PROTOBUF})

# The linker takes from these only what is used.
file(GLOB NPUVAE_MLIR_LIBRARIES ${LLVM_LIBRARY_DIR}/libMLIR*.a)
list(APPEND NPUVAE_MLIR_LIBRARIES
  ${LLVM_LIBRARY_DIR}/libLLVMSupport.a ${LLVM_LIBRARY_DIR}/libLLVMDemangle.a)

# Debian's shared libpng needs glibc 2.29. The other shared libraries are left for auditwheel.
find_library(PNG_LIBRARY libpng.a REQUIRED)

# The wheel holds code of these packages, and so carries their notices.
foreach(package IN ITEMS libcli11-dev libdeflate0 libeigen3-dev libfmt-dev libhwy-dev
    libjpeg62-turbo libmlir-22-dev libonnx-dev libpng-dev libprotobuf-dev libprotozero-dev
    libspdlog-dev libstdc++-12-dev libxxhash-dev llvm-22-dev nlohmann-json3-dev)
  install(FILES /usr/share/doc/${package}/copyright RENAME ${package}
    DESTINATION share/npuvae/notices COMPONENT Runtime)
endforeach()
install(FILES /usr/share/common-licenses/Apache-2.0 /usr/share/common-licenses/GPL-3
              /usr/share/common-licenses/MPL-2.0
  DESTINATION share/npuvae/notices COMPONENT Runtime)
