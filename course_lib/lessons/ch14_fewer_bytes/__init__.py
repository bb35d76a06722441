"""Chapter 14: Why does a token take so long?"""
