# Envoy's rate limit service: the code that protoc generates, and gRPC itself.

pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++ protobuf)
find_library(grpc_reflection grpc++_reflection HINTS ${grpc_LIBRARY_DIRS} REQUIRED)
find_program(protoc protoc REQUIRED)
find_program(grpc_plugin grpc_cpp_plugin REQUIRED)

set(proto_folder ${PROJECT_SOURCE_DIR}/src/server/grpc)
set(generated_folder ${PROJECT_BINARY_DIR}/generated)
set(generated entry.pb.cc rls.pb.cc rls.grpc.pb.cc health.pb.cc)
list(TRANSFORM generated PREPEND ${generated_folder}/)
file(MAKE_DIRECTORY ${generated_folder})
add_custom_command(OUTPUT ${generated}
  COMMAND ${protoc} -I ${proto_folder} --cpp_out=${generated_folder} --grpc_out=${generated_folder}
          --plugin=protoc-gen-grpc=${grpc_plugin} entry.proto rls.proto health.proto
  DEPENDS ${proto_folder}/entry.proto ${proto_folder}/rls.proto ${proto_folder}/health.proto)

# Objects rather than an archive: nothing refers to health.pb.cc, and reflection needs it.
add_library(sluice_rls OBJECT ${generated})
target_compile_options(sluice_rls PRIVATE -w)
target_include_directories(sluice_rls SYSTEM PUBLIC ${generated_folder})
target_link_libraries(sluice_rls PUBLIC ${grpc_reflection} PkgConfig::grpc)
