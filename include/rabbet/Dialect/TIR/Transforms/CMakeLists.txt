rabbet_passes(TIR)
