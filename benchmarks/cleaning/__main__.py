import sys

from benchmarks.cleaning import duplicates, filters, sentences, speed

PARTS = {"sentences": sentences, "filters": filters, "duplicates": duplicates, "speed": speed}

for name in sys.argv[1:] or PARTS:
    PARTS[name].main()
