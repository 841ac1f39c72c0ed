#include "core/decompress.hpp"

#define ZLIB_CONST
#include <bzlib.h>
#include <fmt/format.h>
#include <lz4frame.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <new>
#include <string_view>
#include <utility>
#include <vector>

#include "wiremill/error.hpp"

namespace wiremill {
namespace {

/// What one call of a decompressor did.
struct Step {
  std::size_t consumed = 0;
  std::size_t produced = 0;
  bool stream_ended = false;
  const char* error = nullptr;
};

/// Decodes one stream; a concatenated one gets a new codec.
class Codec {
 public:
  Codec() = default;
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  virtual ~Codec() = default;
  virtual Step run(std::span<const u8> in, std::span<u8> out) = 0;
};

/// zlib, liblzma and bzip2 share these field names.
template <class Stream, class Call>
Step run_stream(Stream& stream, std::span<const u8> in, std::span<u8> out, Call call) {
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<u8*>(in.data()));
  stream.avail_in = in.size();
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
  stream.avail_out = out.size();
  Step step;
  call(step);
  step.consumed = in.size() - stream.avail_in;
  step.produced = out.size() - stream.avail_out;
  return step;
}

class Gzip final : public Codec {
 public:
  Gzip() {
    constexpr int gzip_framing = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_framing) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

  Step run(std::span<const u8> in, std::span<u8> out) override {
    return run_stream(stream_, in, out, [&](Step& step) {
      const int code = inflate(&stream_, Z_NO_FLUSH);
      step.stream_ended = code == Z_STREAM_END;
      if (code < 0 && code != Z_BUF_ERROR) step.error = stream_.msg != nullptr ? stream_.msg : zError(code);
    });
  }

 private:
  z_stream stream_{};
};

class Xz final : public Codec {
 public:
  Xz() {
    constexpr u64 memory_limit = u64{2} << 30;
    if (lzma_stream_decoder(&stream_, memory_limit, 0) != LZMA_OK) throw std::bad_alloc();
  }
  ~Xz() override { lzma_end(&stream_); }

  Step run(std::span<const u8> in, std::span<u8> out) override {
    return run_stream(stream_, in, out, [&](Step& step) {
      const lzma_ret code = lzma_code(&stream_, LZMA_RUN);
      step.stream_ended = code == LZMA_STREAM_END;
      if (code == LZMA_MEMLIMIT_ERROR) {
        step.error = "it needs more than 2 GiB of memory";
      } else if (code != LZMA_OK && code != LZMA_STREAM_END && code != LZMA_BUF_ERROR) {
        step.error = "invalid data";
      }
    });
  }

 private:
  lzma_stream stream_{};
};

class Bzip2 final : public Codec {
 public:
  Bzip2() {
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }
  ~Bzip2() override { BZ2_bzDecompressEnd(&stream_); }

  Step run(std::span<const u8> in, std::span<u8> out) override {
    return run_stream(stream_, in, out, [&](Step& step) {
      const int code = BZ2_bzDecompress(&stream_);
      step.stream_ended = code == BZ_STREAM_END;
      if (code < 0) step.error = "invalid data";
    });
  }

 private:
  bz_stream stream_{};
};

class Zstd final : public Codec {
 public:
  Zstd() : stream_(ZSTD_createDCtx()) {
    if (stream_ == nullptr) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(stream_, ZSTD_d_windowLogMax, 31);  // What `zstd --long=31` writes.
  }
  ~Zstd() override { ZSTD_freeDCtx(stream_); }

  Step run(std::span<const u8> in, std::span<u8> out) override {
    ZSTD_inBuffer input{.src = in.data(), .size = in.size(), .pos = 0};
    ZSTD_outBuffer output{.dst = out.data(), .size = out.size(), .pos = 0};
    const std::size_t code = ZSTD_decompressStream(stream_, &output, &input);
    return {.consumed = input.pos,
            .produced = output.pos,
            .stream_ended = code == 0,
            .error = ZSTD_isError(code) != 0 ? ZSTD_getErrorName(code) : nullptr};
  }

 private:
  ZSTD_DCtx* stream_;
};

class Lz4 final : public Codec {
 public:
  Lz4() {
    if (LZ4F_isError(LZ4F_createDecompressionContext(&stream_, LZ4F_VERSION)) != 0) throw std::bad_alloc();
  }
  ~Lz4() override { LZ4F_freeDecompressionContext(stream_); }

  Step run(std::span<const u8> in, std::span<u8> out) override {
    Step step{.consumed = in.size(), .produced = out.size()};
    const std::size_t code =
        LZ4F_decompress(stream_, out.data(), &step.produced, in.data(), &step.consumed, nullptr);
    step.stream_ended = code == 0;
    if (LZ4F_isError(code) != 0) step.error = LZ4F_getErrorName(code);
    return step;
  }

 private:
  LZ4F_dctx* stream_ = nullptr;
};

struct Compression {
  std::string_view name;
  std::string_view magic;
  std::unique_ptr<Codec> (*make)();
};

template <class T>
std::unique_ptr<Codec> make_codec() {
  return std::make_unique<T>();
}

constexpr std::array<Compression, 6> compressions{{
    {.name = "gzip", .magic = "\x1f\x8b\x08", .make = make_codec<Gzip>},
    {.name = "zstd", .magic = "\x28\xb5\x2f\xfd", .make = make_codec<Zstd>},
    {.name = "zstd", .magic = "\x50\x2a\x4d\x18", .make = make_codec<Zstd>},  // pzstd's skippable frame.
    {.name = "xz", .magic = "\xfd\x37\x7a\x58\x5a", .make = make_codec<Xz>},
    {.name = "bzip2", .magic = "BZh", .make = make_codec<Bzip2>},
    {.name = "lz4", .magic = "\x04\x22\x4d\x18", .make = make_codec<Lz4>},
}};

const Compression* compression_of(std::span<const u8> start) {
  const std::string_view magic(reinterpret_cast<const char*>(start.data()), start.size());
  for (const Compression& compression : compressions) {
    if (magic.starts_with(compression.magic)) return &compression;
  }
  return nullptr;
}

class DecompressedSource final : public SequentialSource {
 public:
  DecompressedSource(std::unique_ptr<ByteSource> source, const Compression& compression)
      : source_(std::move(source)), compression_(compression) {}

  [[nodiscard]] u64 stored_position() const override { return source_->stored_position(); }

 private:
  std::size_t produce(std::span<u8> into) override {
    while (failure_.empty()) {
      if (input_.empty() && !drained_) {
        input_ = std::span(buffer_).first(source_->read(buffer_));
        drained_ = input_.empty();
      }
      if (!codec_) {
        // Tapes and xz pad with zeros between streams.
        while (!input_.empty() && input_.front() == 0) input_ = input_.subspan(1);
        if (drained_) return 0;
        if (input_.empty()) continue;
        codec_ = compression_.make();
      }
      const Step step = codec_->run(input_, into);
      if (step.error != nullptr) {
        failure_ = fmt::format("the {} data is damaged ({}){}", compression_.name, step.error,
                               earlier_bytes_in_doubt);
      } else if (step.stream_ended) {
        codec_.reset();
      } else if (drained_ && step.produced == 0) {
        failure_ = fmt::format("the {} data is cut short", compression_.name);
      }
      input_ = input_.subspan(step.consumed);
      if (step.produced > 0) return step.produced;
    }
    throw FormatError(failure_);
  }

  std::unique_ptr<ByteSource> source_;
  const Compression& compression_;
  std::unique_ptr<Codec> codec_;
  std::vector<u8> buffer_ = std::vector<u8>(std::size_t{128} << 10);
  std::span<const u8> input_;
  bool drained_ = false;
  std::string failure_;
};

}  // namespace

std::string_view compression_name(std::span<const u8> start) {
  const Compression* const compression = compression_of(start);
  return compression != nullptr ? compression->name : "";
}

std::unique_ptr<ByteSource> decompressed(std::unique_ptr<ByteSource> source) {
  std::array<u8, 5> start{};
  const Compression* const compression = compression_of(std::span(start).first(source->peek(start)));
  if (compression == nullptr) return source;
  return std::make_unique<DecompressedSource>(std::move(source), *compression);
}

}  // namespace wiremill
