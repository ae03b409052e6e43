"""Tables that people keep or ask for: asset sheets, lists of recordings and exports."""
