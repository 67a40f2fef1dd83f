description: Roman numerals and the demo's puzzles, with no download
benchmarks: [roman, demo]
