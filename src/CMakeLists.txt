add_library(wiremill SHARED
  core/arrow_export.cpp
  core/arrow_import.cpp
  core/byte_source.cpp
  core/cells.cpp
  core/column_names.cpp
  core/context.cpp
  core/csv.cpp
  core/csv_dialect.cpp
  core/decompress.cpp
  core/device_choice.cpp
  core/devices.cpp
  core/json_lines.cpp
  core/matrix.cpp
  core/memory.cpp
  core/number_text.cpp
  core/opened_file.cpp
  core/output.cpp
  core/output_file.cpp
  core/placement.cpp
  core/record_reader.cpp
  core/rotation.cpp
  core/spill_file.cpp
  core/table.cpp
  core/table_layout.cpp
  core/text.cpp
  core/text_column.cpp
  core/text_feed.cpp
  core/text_piece.cpp
  core/text_table.cpp
  core/text_writer.cpp
  core/thread_pool.cpp
  core/time_text.cpp
  capture/file_cursor.cpp
  capture/filter.cpp
  capture/live.cpp
  capture/parallel_walk.cpp
  capture/pcap.cpp
  capture/pcapng.cpp
  capture/piece.cpp
  capture/reader.cpp
  capture/sources.cpp
  input/capture_input.cpp
  input/input.cpp
  input/packet_table.cpp
  input/table_input.cpp
  label/cells.cpp
  label/rule_index.cpp
  label/schedule.cpp
  names/assembler.cpp
  names/community_id.cpp
  names/dns.cpp
  names/http.cpp
  names/notes.cpp
  names/quic.cpp
  names/scanner.cpp
  names/tls.cpp
  flow/annotator.cpp
  flow/engine.cpp
  flow/flow_reader.cpp
  flow/fragments.cpp
  flow/intake.cpp
  flow/name_book.cpp
  flow/open_stream.cpp
  flow/schema.cpp
  flow/settings.cpp
  flow/stats_json.cpp
  flow/time_cover.cpp
  flow/window.cpp
  flow/cpu/backend.cpp
  flow/cpu/grouping.cpp
  flow/cpu/partition.cpp
  flow/cpu/rows.cpp
  flow/cpu/slots.cpp
  cluster/backend.cpp
  cluster/cpu/backend.cpp
  cluster/cpu/searcher.cpp
  cluster/cpu/vectors.cpp
  cluster/dataset.cpp
  cluster/fitter.cpp
  cluster/frame.cpp
  cluster/kmeans.cpp
  cluster/seeding.cpp
  cluster/table/assigner.cpp
  cluster/table/engine.cpp
  cluster/table/features.cpp
  cluster/table/model.cpp
  cluster/table/reader.cpp
  cluster/table/scored_flows.cpp
  cluster/table/silhouette.cpp
  cluster/table/trainer.cpp
  quantile/answers.cpp
  quantile/arrays.cpp
  quantile/backend.cpp
  quantile/buckets.cpp
  quantile/cpu/backend.cpp
  quantile/cpu/bucket_counter.cpp
  quantile/fraction.cpp
  quantile/histogram.cpp
  quantile/otlp.cpp
  quantile/selection.cpp
  quantile/series.cpp
  quantile/table/engine.cpp
  quantile/table/exact_store.cpp
  quantile/table/groups.cpp
  quantile/table/intake.cpp
  quantile/table/keys.cpp
  quantile/table/read_ahead.cpp
  quantile/table/reader.cpp
  quantile/table/roles.cpp
  quantile/table/rows.cpp
  quantile/table/saved.cpp
  quantile/table/settings.cpp
  quantile/table/sketch_store.cpp
  quantile/table/slice.cpp
  quantile/table/slider.cpp
  quantile/table/windows.cpp
  scan/anchor.cpp
  scan/automaton.cpp
  scan/buffer_search.cpp
  scan/engine.cpp
  scan/feeder.cpp
  scan/inputs.cpp
  scan/matcher.cpp
  scan/patterns.cpp
  scan/pipeline.cpp
  scan/plan.cpp
  scan/rarity.cpp
  scan/tangles.cpp
  scan/rows.cpp
  scan/scan_reader.cpp
  scan/tails.cpp
  scan/cpu/vectors.cpp
  scan/cpu/search.cpp
  scan/cpu/sieve.cpp
  scan/traffic/batch.cpp
  scan/traffic/chunks.cpp
  scan/traffic/defragmenter.cpp
  scan/traffic/reassembler.cpp
  scan/traffic/rounds.cpp
  signature/archive.cpp
  signature/atoms.cpp
  signature/batcher.cpp
  signature/content.cpp
  signature/finding_reader.cpp
  signature/folder.cpp
  signature/hit_lists.cpp
  signature/signatures.cpp
  signature/sweep.cpp
  signature/tar.cpp
  signature/zip.cpp
  signature/clamav/body.cpp
  signature/clamav/database.cpp
  signature/clamav/digests.cpp
  signature/clamav/file_type.cpp
  signature/clamav/files.cpp
  signature/clamav/formula.cpp
  signature/clamav/offset.cpp
  signature/clamav/pattern.cpp
  signature/clamav/regex.cpp
  signature/clamav/search.cpp
  signature/clamav/verdict.cpp
  signature/yara/condition.cpp
  signature/yara/condition_parser.cpp
  signature/yara/judge.cpp
  signature/yara/library.cpp
  signature/yara/needles.cpp
  signature/yara/rule_set.cpp
  signature/yara/source.cpp)
add_library(wiremill::wiremill ALIAS wiremill)
target_compile_features(wiremill PUBLIC cxx_std_20)
target_include_directories(wiremill PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_source_files_properties(core/context.cpp PROPERTIES COMPILE_DEFINITIONS WIREMILL_VERSION="${PROJECT_VERSION}")

# What the project's own programs get beyond the public headers.
add_library(wiremill_internals INTERFACE)
target_include_directories(wiremill_internals INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(wiremill_internals INTERFACE fmt::fmt Threads::Threads)

target_link_libraries(wiremill PRIVATE wiremill_internals ZLIB::ZLIB BZip2::BZip2 LibLZMA::LibLZMA system::zstd system::lz4
                                       nlohmann_json::nlohmann_json OpenSSL::Crypto system::pcap system::cctz system::hwy
                                       system::yara system::pcre2-8 system::archive)
target_compile_definitions(wiremill PRIVATE OPENSSL_SUPPRESS_DEPRECATED) # See names/digest.hpp.

# Calls within the library then skip the table of the dynamic linker.
target_link_options(wiremill PRIVATE LINKER:-Bsymbolic-functions)

# A process may hold other copies of the static libraries, such as PyTorch's CUDA runtime.
target_link_options(wiremill PRIVATE LINKER:--exclude-libs,ALL)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # Its generic tuning uses neither gathers nor whole AVX-512 registers, and traps keep conditions out of vectors.
  set_source_files_properties(cluster/backend.cpp cluster/cpu/backend.cpp cluster/cpu/searcher.cpp cluster/cpu/vectors.cpp
                              cluster/kmeans.cpp
                              cluster/seeding.cpp cluster/table/features.cpp cluster/table/silhouette.cpp
                              quantile/cpu/backend.cpp quantile/cpu/bucket_counter.cpp
                              PROPERTIES COMPILE_OPTIONS "-mtune=icelake-server;-mprefer-vector-width=512;-fno-trapping-math")
  # GCC clears a flow with `rep stos`, whose start-up is half the cost of a one-packet row.
  set_source_files_properties(flow/cpu/rows.cpp PROPERTIES COMPILE_OPTIONS -mstringop-strategy=libcall)
endif()

if(wiremill_with_cuda)
  target_sources(wiremill PRIVATE
    core/cuda/download.cpp
    core/cuda/gather.cu
    core/cuda/memory.cpp
    core/cuda/primitives.cu
    core/cuda/start.cu
    core/cuda/upload.cpp
    flow/cuda/backend.cpp
    flow/cuda/decoder.cu
    flow/cuda/flow_table.cu
    flow/cuda/grouping.cu
    flow/cuda/rows.cu
    flow/cuda/staging.cpp
    flow/cuda/sums.cu
    flow/cuda/walk.cu
    cluster/cuda/backend.cpp
    cluster/cuda/rows.cu
    cluster/cuda/step.cu
    quantile/cuda/backend.cpp
    quantile/cuda/feed.cpp
    quantile/cuda/select.cu
    quantile/cuda/sketch.cu
    scan/cuda/kernel.cu
    scan/cuda/search.cpp)
  target_compile_definitions(wiremill PRIVATE WIREMILL_WITH_CUDA)
  target_link_libraries(wiremill PRIVATE CUDA::cudart_static)
endif()

add_library(wiremill_io SHARED
  io/arrow_bridge.cpp
  io/column_types.cpp
  io/ipc_decoder.cpp
  io/ipc_encoder.cpp
  io/parquet_decoder.cpp
  io/parquet_encoder.cpp
  io/table_reader.cpp
  io/table_writer.cpp)
add_library(wiremill::io ALIAS wiremill_io)
target_link_libraries(wiremill_io PUBLIC wiremill PRIVATE wiremill_internals wiremill_arrow)
set_target_properties(wiremill_io PROPERTIES EXPORT_NAME io)

set_target_properties(wiremill wiremill_io PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
