# test_frameworks.py runs it in a process of its own.
collect_ignore = ["framework_cases.py"]
