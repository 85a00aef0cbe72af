"""Which of two search-backed chatbots a person preferred."""
