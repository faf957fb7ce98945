// DEFINE: %{version} = 1
// DEFINE: %{ir} = sed 's/VERSION/%{version}/' %s
// RUN: %{ir} | rabbet-opt --graph-simplify | FileCheck %s
// RUN: %{ir} | rabbet compile - -o %t.rbt
// CHECK: rabbet.version = {{[0-9]+}}

// REDEFINE: %{version} = 1000
// RUN: %{ir} | not rabbet-opt --graph-simplify 2>&1 | FileCheck %s --check-prefix=LATER
// RUN: %{ir} | not rabbet compile - -o %t.rbt 2>&1 | FileCheck %s --check-prefix=LATER
// LATER: the IR has version 1000, and this Rabbet reads up to {{[0-9]+}}; update Rabbet

// REDEFINE: %{version} = "new"
// RUN: %{ir} | not rabbet compile - -o %t.rbt 2>&1 | FileCheck %s --check-prefix=BAD
// BAD: 'rabbet.version' is a number from 1 on, not "new"

module attributes {rabbet.version = VERSION} {
  func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
    %y = graph.relu %x : tensor<4xf32>
    return %y : tensor<4xf32>
  }
}
