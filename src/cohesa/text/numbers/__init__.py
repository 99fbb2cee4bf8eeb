"""Numbers, units and times of day: parsing and localization, from CLDR."""
