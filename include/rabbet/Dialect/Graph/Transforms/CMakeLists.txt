rabbet_passes(Graph)
