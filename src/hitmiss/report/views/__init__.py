"""The typed, plain data that a report may know. Results build it, and reports only read it.

A class is its position among a matrix's labels, and an undefined number is NaN. Text is whole
sentences or titles, never markup. Users' names stand in it as they are: each report escapes them.
What is costly, or depends on a threshold, is a function, so that a report pays for what it shows.
"""
