; Transposes `count` rows of `size` numbers into `size` vectors. Spare lanes repeat the last row.
define void @main(ptr %rows, ptr %room, i64 %size, i64 %count) nounwind {
entry:
  %last = sub i64 %count, 1
  %last.1 = insertelement $I poison, i64 %last, i64 0
  %lasts = shufflevector $I %last.1, $I poison, <$LANES x i32> zeroinitializer
  %size.1 = insertelement $I poison, i64 %size, i64 0
  %sizes = shufflevector $I %size.1, $I poison, <$LANES x i32> zeroinitializer
  %lanes = call $I @llvm.smin($I $NUMBERS, $I %lasts)
  %offsets = mul $I %lanes, %sizes
  br label %loop
loop:
  %j = phi i64 [0, %entry], [%next, %loop]
  %column = getelementptr double, ptr %rows, i64 %j
  %places = getelementptr double, ptr %column, $I %offsets
  %gathered = call $F @llvm.masked.gather(<$LANES x ptr> %places, i32 8, <$LANES x i1> splat (i1 true), $F poison)
  %target = getelementptr $F, ptr %room, i64 %j
  store $F %gathered, ptr %target, align 8
  %next = add i64 %j, 1
  %more = icmp slt i64 %next, %size
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
