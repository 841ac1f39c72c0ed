// TLS, DNS and HTTP. QUIC is in tests/python/test_names.py, where another library encrypts.
#include <algorithm>
#include <random>

#include "names/dns.hpp"
#include "names/notes.hpp"
#include "support/flow_run.hpp"

namespace wiremill::test {
namespace {

using namespace packet::tcp;

Bytes counted(const Bytes& body, std::size_t count_bytes = 2) {
  return big32(body.size()).substr(4 - count_bytes) + body;
}

/// The worked example of JA4's specification, with GREASE added, and the name behind `filler` bytes.
Bytes client_hello(const Bytes& name, const Bytes& protocols = "\2h2\10http/1.1", std::size_t filler = 0) {
  Bytes extensions = hex("1a1a 0000 0033") + counted(zeros(filler));
  extensions +=
      hex("0000") + counted(counted(zeros(1) + counted(name))) + hex("0010") + counted(counted(protocols));
  extensions += hex("000d") + counted(counted(hex("0403 0804 0401 0503 0805 0501 0806 0601"))) + hex("002b") +
                counted(counted(hex("fafa 0304 0303"), 1));
  for (const char* type :
       {"001b", "4469", "0017", "002d", "0005", "0023", "0012", "ff01", "000b", "000a", "0015"})
    extensions += hex(type) + counted("");
  const Bytes ciphers =
      hex("0a0a 1301 1302 1303 c02b c02f c02c c030 cca9 cca8 c013 c014 009c 009d 002f 0035");
  return hex("01") +
         counted(hex("0303") + zeros(33) + counted(ciphers) + hex("0100") + counted(extensions), 3);
}

constexpr const char* example_ja4 = "t13d1516h2_8daaf6152771_e5627efa2ab1";

Bytes in_records(const Bytes& handshake, std::size_t most = 16384) {
  Bytes stream;
  for (std::size_t at = 0; at < handshake.size(); at += most)
    stream += hex("160301") + counted(handshake.substr(at, most));
  return stream;
}

Bytes dns_query(const Bytes& labels) {
  return hex("1234 0100 0001 0000 0000 0000") + labels + hex("00 0001 0001");
}

class Names : public OnEachDevice {
 protected:
  void SetUp() override {
    OnEachDevice::SetUp();
    settings.options.columns = {"src_port", "server_name", "alpn", "ja4", "dns_query", "http_host"};
  }

  void send(u16 port, u32 sequence, const Bytes& payload, u8 flags = ack, u16 server_port = 443) {
    capture.add(
        now += 1000,
        Pair::wrap(
            up, 6,
            tcp({.source_port = port, .destination_port = server_port, .flags = flags, .sequence = sequence},
                payload)));
  }
};

TEST_P(Names, AClientHelloInOnePacket) {
  send(2001, 0, in_records(client_hello("example.org")), syn);
  send(2002, 0, in_records(client_hello("a\n\x1b=\\\xff", "\2\xab,")), ack, 50000);
  send(2003, 0, in_records(client_hello("cut.example").substr(0, 140)));
  send(2004, 0, in_records(hex("02") + client_hello("server").substr(1)));
  EXPECT_TRUE(rows_match(
      rows(),
      {{{"server_name", "example.org"}, {"alpn", "h2,http/1.1"}, {"ja4", example_ja4}, {"http_host", ""}},
       {{"server_name", R"(a\x0a\x1b=\x5c\xff)"},
        {"alpn", R"(\xab\x2c)"},
        {"ja4", "t13d1516ac_8daaf6152771_e5627efa2ab1"}},
       {{"server_name", "cut.example"}, {"ja4", ""}},
       {{"server_name", ""}}}));
}

/// Pieces of the stream, each with its offset.
std::vector<std::pair<std::size_t, Bytes>> cut_with_repeats(const Bytes& stream, std::mt19937_64& random) {
  std::vector<std::pair<std::size_t, Bytes>> pieces;
  for (std::size_t at = 0, size = 0; at < stream.size(); at += size) {
    size = 1 + random() % (random() % 4 == 0 ? 5 : 1400);
    pieces.emplace_back(at, stream.substr(at, size));
    if (random() % 5 == 0) pieces.emplace_back(at, stream.substr(at, size + 20));
  }
  return pieces;
}

TEST_P(Names, AnyCutOrderAndRepeatOfSegmentsGivesTheSame) {
  for (u64 seed = 0; seed < 20; ++seed) {
    std::mt19937_64 random(seed);
    std::vector<std::tuple<u16, u32, Bytes>> segments;
    std::map<std::string, std::string> expected;
    for (u16 port = 2000; port < 2012; ++port) {
      const Bytes name = expected[std::to_string(port)] = "host" + std::to_string(port);
      const Bytes stream =
          in_records(client_hello(name, "\2h2", random() % 4000), port % 2 == 0 ? 16384 : 6 + random() % 900);
      const u32 first = port % 3 == 0 ? ~0U - 700 : random();
      for (auto& [at, piece] : cut_with_repeats(stream, random))
        segments.emplace_back(port, first + at, piece);
    }
    if (seed % 2 == 1) std::ranges::shuffle(segments, random);
    capture = CaptureWriter({.nanoseconds = true});
    for (const auto& [port, sequence, payload] : segments) send(port, sequence, payload);
    settings.threads = 1 + random() % 5;
    settings.options.batch_bytes = 64 + random() % 9000;
    settings.limits.round_records = 4U << random() % 6;
    const std::vector<Row> found = rows();
    ASSERT_EQ(found.size(), expected.size());
    for (const Row& row : found) {
      ASSERT_EQ(row.at("server_name"), expected[row.at("src_port")]) << seed;
      ASSERT_EQ(row.at("ja4"), example_ja4) << seed;
    }
  }
}

TEST_P(Names, AByteThatLooksLikeAStartDoesNotEndAHello) {
  const Bytes stream = in_records(client_hello("a\x16z"));
  const std::size_t at = stream.find("\x16z");
  send(5353, 0, stream.substr(0, 20));
  send(5353, at, stream.substr(at, 1));
  send(5353, 20, stream.substr(20));
  EXPECT_TRUE(rows_match(rows(), {{{"ja4", example_ja4}}}));
}

TEST_P(Names, ALostSegmentLeavesTheNameIfThatCameBefore) {
  send(2001, 0, in_records(client_hello("first")).substr(0, 150));
  send(2002, 0, in_records(client_hello("late", "", 900)).substr(0, 150));
  EXPECT_TRUE(rows_match(rows(), {{{"server_name", "first"}, {"ja4", ""}}, {{"server_name", ""}}}));
}

TEST_P(Names, EachRowOfAKeyGetsItsOwnFirstName) {
  for (const char* name : {"one", "two"}) {
    send(2001, 0, "", syn);
    send(2001, 1, in_records(client_hello(name)));
    send(2001, 5000, in_records(client_hello("again")));
    send(2001, 9000, "", rst);
  }
  for (const u32 round_records : {1U, 4096U}) {
    settings.limits.round_records = round_records;
    settings.options.early = 0;
    EXPECT_TRUE(rows_match(rows(), {{{"server_name", "one"}}, {{"server_name", "two"}}}));
    settings.options.early = 1;
    EXPECT_TRUE(rows_match(rows(), {{{"server_name", ""}}, {{"server_name", ""}}}));
  }
}

TEST_P(Names, DnsQuestions) {
  const auto ask = [&](u16 port, const Bytes& message) {
    capture.add(now += 1000, Pair::wrap(up, 17, udp(port, 53, message)));
  };
  ask(2001, dns_query("\3www\7Example\3org"));
  ask(2001, dns_query("\6second"));
  ask(2002, dns_query("\3a.b\1\t"));
  ask(2003, dns_query(""));
  ask(2004, dns_query(hex("c00c")));
  ask(2005, dns_query("\3cut").substr(0, 14));
  send(2006, 0, counted(dns_query("\3tcp")) + counted(dns_query("\4next")), ack, 53);
  send(2007, 0, counted(dns_query("\5apart")).substr(0, 2), ack, 53);
  send(2007, 2, dns_query("\5apart"), ack, 53);
  EXPECT_TRUE(rows_match(rows(), {{{"dns_query", "www.Example.org"}},
                                  {{"dns_query", R"(a\x2eb.\x09)"}},
                                  {{"dns_query", "."}},
                                  {{"dns_query", ""}},
                                  {{"dns_query", ""}},
                                  {{"dns_query", "tcp"}},
                                  {{"dns_query", "apart"}}}));
}

TEST_P(Names, HttpHosts) {
  send(2001, 0, "GET / HTTP/1.1\r\nX-Host: no\r\nhOsT:  example.org:8080 \r\n\r\n");
  send(2002, 0, "POST /long HTTP/1.0\r\nHost: spl");
  send(2002, 30, "it.example\r\n");
  send(2003, 0, "GET / HTTP/1.1\r\n\r\nHost: body\r\n");
  send(2004, 0, "RETR /file\r\nHost: ftp\r\n");
  send(2005, 0, "CONNECT inner:443 HTTP/1.1\nHost: inner:443\n\n");
  send(2005, 44, in_records(client_hello("inner")));
  EXPECT_TRUE(rows_match(rows(), {{{"http_host", "example.org:8080"}},
                                  {{"http_host", "split.example"}},
                                  {{"http_host", ""}},
                                  {{"http_host", ""}},
                                  {{"http_host", "inner:443"}, {"server_name", "inner"}}}));
}

RUN_ON_EACH_DEVICE(Names);

TEST(NameParsers, SpoiledMessagesYieldOnlyPrintableText) {
  const std::array<Bytes, 3> messages{in_records(client_hello("example.org"), 90),
                                      "GET / HTTP/1.1\r\nHost: example\r\n\r\n", dns_query("\3www\3org")};
  std::size_t found = 0;
  for (u64 seed = 0; seed < 6000; ++seed) {
    std::mt19937_64 random(seed);
    const Bytes& whole = messages[seed % 3];
    // With nothing to spare, so that the address sanitizer sees any read past the end.
    std::vector<char> bytes(whole.begin(),
                            whole.end() - static_cast<std::ptrdiff_t>(seed % 2 * random() % whole.size()));
    for (int count = 0; count < 2; ++count) bytes[random() % bytes.size()] = static_cast<char>(random());
    const std::string_view view(bytes.data(), bytes.size());
    const auto finding =
        seed % 3 == 2 ? names::parse_dns(view) : parse(static_cast<names::Protocol>(seed % 3), view).finding;
    if (!finding) continue;
    ++found;
    ASSERT_EQ(std::ranges::count_if(finding->text, [](char c) { return c < ' ' || c > '~'; }),
              seed % 3 == 0 ? 2 : 0)
        << seed;
  }
  EXPECT_GT(found, 1000);
}

}  // namespace
}  // namespace wiremill::test
