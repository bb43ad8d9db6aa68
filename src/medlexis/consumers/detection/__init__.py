"""Does a text report an adverse drug event? Sentences are classified, and a text is positive if one is."""
