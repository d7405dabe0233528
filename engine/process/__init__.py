"""The state of the process that fillox runs in: its forks, its float mode and its compiler."""
