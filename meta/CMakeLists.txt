npuvae_library(meta
  SOURCES bundle/bundle.cpp bundle/bundle_folder.cpp bundle/layers_json.cpp bundle/manifest.cpp
          bundle/host_steps.cpp bundle/interface_json.cpp bundle/model_interface.cpp
          bundle/shared_weights.cpp bundle/vae_conventions.cpp bundle/vae_conventions_json.cpp
          dd/dd_meta_reader.cpp dd/dd_meta_writer.cpp dd/op_list_reader.cpp dd/op_list_writer.cpp
          dd/op_spelling.cpp dd/random_weights.cpp
          tuning/conv_cases.cpp tuning/conv_problem.cpp tuning/tuning_db.cpp
  PUBLIC npuvae_device npuvae_files npuvae_ops)
target_compile_options(npuvae_meta PRIVATE ${NPUVAE_LIGHT_OPTIMIZATION})

add_subdirectory(diff)
