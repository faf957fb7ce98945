rabbet_unit_test(rabbet-graph-test
  SOURCES LayoutTest.cpp SizeTest.cpp
  LIBRARIES rabbet-compiler)
