# The leaderboard stops at a colon, which some of the solutions have.
settings:
  leaderboard-v1: {stop: []}
