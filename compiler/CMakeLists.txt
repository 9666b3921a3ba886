# MLIR's headers and generated code are system includes, and reach only the targets under here.
add_library(npuvae_mlir INTERFACE)
target_include_directories(npuvae_mlir SYSTEM INTERFACE
  ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(npuvae_mlir INTERFACE ${NPUVAE_MLIR_LIBRARIES})

# Parsing MLIR's headers is most of the build, so every library here shares one precompiled copy.
npuvae_library(compiler_support
  SOURCES support/diagnostics.cpp support/pointwise.cpp support/refusal.cpp
  PUBLIC npuvae_mlir npuvae_ops)
target_compile_options(npuvae_compiler_support PRIVATE ${NPUVAE_LIGHT_OPTIMIZATION})
target_precompile_headers(npuvae_compiler_support PRIVATE
  <mlir/IR/Builders.h> <mlir/IR/BuiltinOps.h> <mlir/IR/BuiltinTypes.h>
  <mlir/IR/DialectImplementation.h> <mlir/IR/OpImplementation.h> <mlir/IR/PatternMatch.h>
  <mlir/Interfaces/SideEffectInterfaces.h> <mlir/Pass/Pass.h> <mlir/Dialect/Func/IR/FuncOps.h>
  <llvm/ADT/TypeSwitch.h> <fmt/format.h>)

# npuvae_compiler_library(NAME SOURCES ... [TABLEGEN x.td generator...] [PUBLIC ...] [PRIVATE ...])
# Each generator turns the .td file before it into compiler/<folder>/x.<generator>.inc.
# A dialect's .td file is named after the dialect.
# PASS_GROUP Foo names the registerFooPasses() that the pass-decls generator writes.
function(npuvae_compiler_library name)
  cmake_parse_arguments(ARG "" "PASS_GROUP" "SOURCES;TABLEGEN;PUBLIC;PRIVATE" ${ARGN})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(into ${PROJECT_BINARY_DIR}/generated/${folder})
  file(MAKE_DIRECTORY ${into})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  set(generated)
  foreach(item IN LISTS ARG_TABLEGEN)
    if(item MATCHES "(.*)\\.td$")
      set(stem ${CMAKE_MATCH_1})
      continue()
    endif()
    set(output ${into}/${stem}.${item}.inc)
    add_custom_command(OUTPUT ${output}
      COMMAND mlir-tblgen -gen-${item} -name=${ARG_PASS_GROUP} -dialect=${stem}
              -typedefs-dialect=${stem} -attrdefs-dialect=${stem} -I${PROJECT_SOURCE_DIR} ${includes}
              ${CMAKE_CURRENT_SOURCE_DIR}/${stem}.td -o ${output} -d ${output}.d --write-if-changed
      DEPENDS ${stem}.td DEPFILE ${output}.d VERBATIM)
    list(APPEND generated ${output})
  endforeach()
  npuvae_library(${name} SOURCES ${ARG_SOURCES} ${generated}
    PUBLIC npuvae_compiler_support ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  # The passes spend their time inside MLIR's shared library; optimising them harder buys nothing.
  target_compile_options(npuvae_${name} PRIVATE ${NPUVAE_LIGHT_OPTIMIZATION})
  target_precompile_headers(npuvae_${name} REUSE_FROM npuvae_compiler_support)
endfunction()

add_subdirectory(schedule)
add_subdirectory(dialect/nn)
add_subdirectory(dialect/nn/transforms)
add_subdirectory(dialect/dd)
add_subdirectory(dialect/tile)
add_subdirectory(dialect/array)
add_subdirectory(import/onnx)
add_subdirectory(import/checkpoint)
add_subdirectory(conversion/nn_to_dd)
add_subdirectory(conversion/dd_to_tile)
add_subdirectory(conversion/tile_to_array)
add_subdirectory(driver)
