# libnpuvae_onnxruntime.so. It takes only headers from ONNX Runtime, which hands it its functions.
find_path(NPUVAE_ONNXRUNTIME_HEADERS onnxruntime_ep_c_api.h
  HINTS ${PROJECT_SOURCE_DIR}/build/onnxruntime/include
  PATH_SUFFIXES onnxruntime onnxruntime/core/session
  DOC "The folder of ONNX Runtime's headers")
find_path(NPUVAE_PROTOZERO_HEADERS protozero/pbf_writer.hpp)
find_path(NPUVAE_XXHASH_HEADERS xxhash.h)

set(api_version 0)
if(EXISTS ${NPUVAE_ONNXRUNTIME_HEADERS}/onnxruntime_c_api.h)
  file(STRINGS ${NPUVAE_ONNXRUNTIME_HEADERS}/onnxruntime_c_api.h definition
       REGEX "^#define ORT_API_VERSION ")
  string(REGEX MATCH "[0-9]+" api_version "${definition}")
endif()
if(api_version LESS 24 OR NOT NPUVAE_PROTOZERO_HEADERS OR NOT NPUVAE_XXHASH_HEADERS)
  message(NOTICE "The ONNX Runtime provider is not built. It needs the headers of ONNX Runtime "
                 "1.24 or later, protozero and xxHash; see docs/onnxruntime.md.")
  return()
endif()

add_library(npuvae_onnxruntime_headers INTERFACE)
target_include_directories(npuvae_onnxruntime_headers SYSTEM INTERFACE ${NPUVAE_ONNXRUNTIME_HEADERS})
target_compile_definitions(npuvae_onnxruntime_headers INTERFACE ORT_API_MANUAL_INIT)

add_library(npuvae_onnxruntime MODULE
  factory.cpp graph_to_onnx.cpp options.cpp provider.cpp taken_model.cpp)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(npuvae_onnxruntime PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib INSTALL_RPATH $ORIGIN LINK_DEPENDS ${exports})
target_include_directories(npuvae_onnxruntime PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(npuvae_onnxruntime SYSTEM PRIVATE
  ${NPUVAE_PROTOZERO_HEADERS} ${NPUVAE_XXHASH_HEADERS})
target_compile_options(npuvae_onnxruntime PRIVATE ${NPUVAE_LIGHT_OPTIMIZATION})
target_link_libraries(npuvae_onnxruntime PRIVATE npuvae::npuvae npuvae_onnxruntime_headers)
target_link_options(npuvae_onnxruntime PRIVATE LINKER:--version-script=${exports})
