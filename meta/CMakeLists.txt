npuvae_library(meta
  SOURCES bundle.cpp conv_cases.cpp conv_problem.cpp dd_meta_reader.cpp dd_meta_writer.cpp files.cpp
          foreign_files.cpp json.cpp layer_map.cpp manifest.cpp model_interface.cpp npy.cpp
          op_list_reader.cpp op_list_writer.cpp op_spelling.cpp random_weights.cpp safetensors.cpp
          scratch_plan.cpp text_lines.cpp tuning_db.cpp
  PUBLIC npuvae_ops
  PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
# Text is a small part of the work here, and the JSON library is slow to optimise.
target_compile_options(npuvae_meta PRIVATE ${NPUVAE_LIGHT_OPTIMIZATION})

add_subdirectory(diff)
