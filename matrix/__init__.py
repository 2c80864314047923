"""Matrix file to cells: parsing, axes and compatibility data."""
