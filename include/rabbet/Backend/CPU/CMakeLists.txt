rabbet_passes(CPU)
