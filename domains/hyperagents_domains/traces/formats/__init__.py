"""One reader for each format of traces. Each turns one JSON object of an export into spans and ratings."""
