#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>

#include "core/time_text.hpp"
#include "label/rule_index.hpp"
#include "wiremill/error.hpp"

namespace wiremill::label {
namespace {

bool matches_one_way(const Box& rule, const Point& flow, const std::array<int, axis::count>& axes) {
  for (int at = 0; at < axis::count; ++at) {
    if (flow.at[axes[at]] < rule.ranges[at].low || flow.at[axes[at]] > rule.ranges[at].high) return false;
  }
  return flow.start <= rule.end && rule.start <= flow.end;
}

/// A rule that limits some of `axes`, a set of bits.
Box random_rule(std::mt19937_64& random, u64 axes, const std::function<u128()>& value) {
  Box rule;
  for (int at = 0; at < axis::count; ++at) {
    const u128 free = at < axis::src_port ? (1U << random() % 5) - 1 : 0;
    const u128 chosen = value();
    if ((axes >> at & 1) != 0 && random() % 3 != 0)
      rule.ranges[at] = {.low = chosen & ~free, .high = chosen | free};
  }
  if (random() % 30 != 0) rule.start = static_cast<Nanoseconds>(random() % 1000);
  if (random() % 30 != 0)
    rule.end = larger<Nanoseconds>(rule.start, 0) + static_cast<Nanoseconds>(random() % 90);
  return rule;
}

TEST(RuleIndex, FindsWhatTryingEveryRuleFinds) {
  for (u64 seed = 0; seed < 150; ++seed) {
    std::mt19937_64 random(seed);
    // Values lie at both ends of the axis, where an edge could wrap.
    const auto value = [&] {
      return seed % 5 < 3 || random() % 2 == 0 ? random() % 100 : ~u128{random() % 32};
    };
    std::vector<Box> rules(random() % 200);
    for (Box& rule : rules) rule = random_rule(random, seed, value);
    const RuleIndex index(rules);
    for (int count = 0; count < 200; ++count) {
      Point flow{.at = {value(), value(), value(), value(), value()},
                 .start = static_cast<Nanoseconds>(random() % 1100)};
      flow.end = flow.start + static_cast<Nanoseconds>(random() % 20);
      const auto first = std::ranges::find_if(rules, [&](const Box& rule) {
        return matches_one_way(rule, flow, {0, 1, 2, 3, 4}) || matches_one_way(rule, flow, {1, 0, 3, 2, 4});
      });
      ASSERT_EQ(index.first_match(flow), first - rules.begin()) << seed;
    }
  }
}

Nanoseconds time_of(const char* text, const char* zone = "America/Halifax", bool last_of_day = false) {
  TimeResolver resolver(zone);
  resolver.observe(parse_time(text));
  return resolver.resolve(parse_time(text), last_of_day);
}

constexpr Nanoseconds example = 1'500'570'000 * one_second;  // 2017-07-20 17:00 UTC.

TEST(TimeText, SpellingsOfOneInstant) {
  for (const char* text : {"2017-07-20T17:00:00Z",
                           "2017-07-20 14:00-03:00",
                           "2017-07-20T22:30:00.000+0530",
                           "2017-07-20 17:00 UTC",
                           "2017-07-20 19:00 GMT+2",
                           "2017-07-20 14:00",
                           "2017/7/20 14:00:00",
                           "20.07.2017 14:00:00,0",
                           "20/07/2017 14:00",
                           "7/20/17 2:00 PM",
                           "20-07-2017 14:00",
                           "20-Jul-17 14:00",
                           "July 20, 2017, 2:00 p.m.",
                           "Thu, 20 Jul 2017 17:00:00 +0000",
                           "2017-Jul-20 14:00",
                           "1500570000",
                           "1500570000.0",
                           "1500570000000",
                           "1500570000000000",
                           "1500570000000000000"}) {
    EXPECT_EQ(time_of(text), example) << text;
  }
  EXPECT_EQ(time_of("2017-07-20 14:00:00.123456789", "-03:00"), example + 123'456'789);
  EXPECT_EQ(time_of("2017-07-20 12:00 am", "UTC"), time_of("2017-07-20", "UTC"));
  EXPECT_EQ(time_of("2017-07-20", "UTC", true), time_of("2017-07-21", "UTC") - 1);
  EXPECT_GT(time_of("9999-12-31"), 5 * example);
}

TEST(TimeText, WhatIsAmbiguousOrWrongIsRefused) {
  for (const char* text :
       {"05/07/2017 14:00", "17-07-20 14:00", "2017-02-30", "2017-07-20 25:00", "2017-07-20 14", "14:00",
        "2017-07-20 14:00 ADT", "2017-11-05 01:30", "2017-03-12 02:30", "42936.58", "20170720",
        "201707201700", "9.47", "1.50057E+09", "noon"}) {
    EXPECT_THROW(time_of(text), FormatError) << text;
  }
  EXPECT_THROW(time_of("2017-07-20 14:00", ""), FormatError);
  EXPECT_THROW(time_of("2017-07-20 14:00", "Mars/Olympus"), UsageError);
}

TEST(TimeText, OneDateSettlesTheOrderOfAll) {
  TimeResolver resolver("UTC");
  resolver.observe(parse_time("20/07/2017"));
  EXPECT_EQ(resolver.resolve(parse_time("05/07/2017"), false), time_of("2017-07-05", "UTC"));
  resolver.observe(parse_time("07/20/2017"));
  EXPECT_THROW(std::ignore = resolver.resolve(parse_time("05/07/2017"), false), FormatError);
}

}  // namespace
}  // namespace wiremill::label
