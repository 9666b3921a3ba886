# The plug-in needs nothing but XRT, so this folder also builds alone, for an npuvae that lacks it.
cmake_minimum_required(VERSION 3.25)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(npuvae_xrt_plugin LANGUAGES CXX)
  set(required REQUIRED)
else()
  set(required QUIET)
endif()

find_package(XRT 2.19 ${required} CONFIG HINTS $ENV{XILINX_XRT} /opt/xilinx/xrt)
if(NOT XRT_FOUND)
  message(STATUS "No XRT 2.19 or later: the xrt back end's plug-in is not built")
  return()
endif()

add_library(npuvae_xrt_plugin MODULE plugin.cpp)
set_target_properties(npuvae_xrt_plugin PROPERTIES
  OUTPUT_NAME npuvae_xrt LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/npuvae
  CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON)
target_compile_features(npuvae_xrt_plugin PRIVATE cxx_std_20)
target_include_directories(npuvae_xrt_plugin PRIVATE ../../..)
target_link_libraries(npuvae_xrt_plugin PRIVATE XRT::xrt_coreutil)
target_link_options(npuvae_xrt_plugin PRIVATE LINKER:--no-undefined)
install(TARGETS npuvae_xrt_plugin LIBRARY DESTINATION lib/npuvae COMPONENT Runtime)
