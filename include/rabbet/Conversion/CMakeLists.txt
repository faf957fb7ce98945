rabbet_passes(Conversion)
