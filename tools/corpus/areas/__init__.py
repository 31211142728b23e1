"""One module for each area. Every `@case` in one becomes conformance/cases/AREA/NAME."""
