# docs/classic.md lists its options, which are set as ensemble.OPTION=VALUE.
members: [fisher]
