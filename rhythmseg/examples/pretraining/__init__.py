"""How the melody embedding that ships in the package is made: from phrases that are composed and played here."""
