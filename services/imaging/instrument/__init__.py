"""The instrument's side of an image session: questions out, and answers, faults and cuts in."""
