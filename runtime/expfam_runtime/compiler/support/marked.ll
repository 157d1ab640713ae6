; Runs a loop again on those of `n` entries whose mark has a wanted bit, and returns their new marks.
; They are copied side by side into `room`, so that every lane has work. `arrays` holds `count`
; pointers, of which the first `given` are to arguments; `strides` and `watched` are as in entry.ll.
define i64 @main(ptr %loop, ptr %arrays, i64 %n, ptr %strides, i64 %given, i64 %count, i32 %watched, ptr %room) nounwind {
entry:
  %rows = alloca i64, i64 $CHUNK
  %new.marks = alloca i64, i64 $CHUNK
  %copies = alloca ptr, i64 %count
  %last = sub i64 %count, 1
  %marks.at = getelementptr ptr, ptr %arrays, i64 %last
  %marks = load ptr, ptr %marks.at
  %new.marks.at = getelementptr ptr, ptr %copies, i64 %last
  store ptr %new.marks, ptr %new.marks.at
  br label %group
group:
  %first = phi i64 [0, %entry], [%end, %group.done]
  %before = phi i64 [0, %entry], [%m, %group.done]
  %past = add i64 %first, 8
  %end = call i64 @llvm.smin(i64 %past, i64 %n)
  %eight.at = getelementptr i8, ptr %marks, i64 %first
  %eight = load i64, ptr %eight.at, align 1
  %none = icmp eq i64 %eight, 0
  br i1 %none, label %group.done, label %scan
scan:
  %i = phi i64 [%first, %group], [%i.next, %scan]
  %held = phi i64 [%before, %group], [%held.next, %scan]
  %slot = getelementptr i64, ptr %rows, i64 %held
  store i64 %i, ptr %slot
  %mark.at = getelementptr i8, ptr %marks, i64 %i
  %mark = load i8, ptr %mark.at
  %bits = and i8 %mark, $WANTED
  %is.wanted = icmp ne i8 %bits, 0
  %one = zext i1 %is.wanted to i64
  %held.next = add i64 %held, %one
  %i.next = add i64 %i, 1
  %more.marks = icmp slt i64 %i.next, %end
  br i1 %more.marks, label %scan, label %group.done
group.done:
  %m = phi i64 [%before, %group], [%held.next, %scan]
  %more.groups = icmp slt i64 %end, %n
  br i1 %more.groups, label %group, label %scanned
scanned:
  %is.empty = icmp eq i64 %m, 0
  br i1 %is.empty, label %nothing, label %place
nothing:
  ret i64 0
place:
  %j = phi i64 [0, %scanned], [%j.next, %placed]
  %free = phi ptr [%room, %scanned], [%free.next, %placed]
  %array.at = getelementptr ptr, ptr %arrays, i64 %j
  %array = load ptr, ptr %array.at
  %stride.at = getelementptr [2 x i64], ptr %strides, i64 %j, i64 1
  %stride = load i64, ptr %stride.at
  %is.shared = icmp eq i64 %stride, 0
  %copy = select i1 %is.shared, ptr %array, ptr %free
  %copy.at = getelementptr ptr, ptr %copies, i64 %j
  store ptr %copy, ptr %copy.at
  %is.result = icmp sge i64 %j, %given
  %stays = or i1 %is.shared, %is.result
  br i1 %stays, label %placed, label %gather
gather:
  call void @move(ptr %array, ptr %copy, i64 %stride, ptr %rows, i64 %m, i1 false)
  br label %placed
placed:
  %bytes = mul i64 %stride, %m
  %free.next = getelementptr i8, ptr %free, i64 %bytes
  %j.next = add i64 %j, 1
  %more.arrays = icmp slt i64 %j.next, %last
  br i1 %more.arrays, label %place, label %compute
compute:
  %seen = call i64 %loop(ptr %copies, i64 %m)
  %raised = call i32 $fetestexcept(i32 %watched)
  %is.raised = icmp ne i32 %raised, 0
  br i1 %is.raised, label %spoil, label %scatter
spoil:
  call i32 $feclearexcept(i32 %watched)
  call ptr $memset(ptr %new.marks, i32 $IRREGULAR, i64 %m)
  br label %scatter
scatter:
  %k = phi i64 [%given, %compute], [%given, %spoil], [%k.next, %scatter]
  %whole.at = getelementptr ptr, ptr %arrays, i64 %k
  %whole = load ptr, ptr %whole.at
  %part.at = getelementptr ptr, ptr %copies, i64 %k
  %part = load ptr, ptr %part.at
  %size.at = getelementptr [2 x i64], ptr %strides, i64 %k, i64 1
  %size = load i64, ptr %size.at
  call void @move(ptr %whole, ptr %part, i64 %size, ptr %rows, i64 %m, i1 true)
  %k.next = add i64 %k, 1
  %more.results = icmp slt i64 %k.next, %count
  br i1 %more.results, label %scatter, label %exit
exit:
  %result = select i1 %is.raised, i64 $IRREGULAR, i64 %seen
  ret i64 %result
}

; Copies `m` entries of `size` bytes from their rows in `whole` to `part`, or `back` again.
define private void @move(ptr %whole, ptr %part, i64 %size, ptr %rows, i64 %m, i1 %back) nounwind {
entry:
  br label %row
row:
  %i = phi i64 [0, %entry], [%next, %done]
  %index.at = getelementptr i64, ptr %rows, i64 %i
  %index = load i64, ptr %index.at
  %far = mul i64 %index, %size
  %near = mul i64 %i, %size
  %in.whole = getelementptr i8, ptr %whole, i64 %far
  %in.part = getelementptr i8, ptr %part, i64 %near
  %source = select i1 %back, ptr %in.part, ptr %in.whole
  %target = select i1 %back, ptr %in.whole, ptr %in.part
  switch i64 %size, label %block [i64 1, label %byte  i64 8, label %number]
byte:
  %small = load i8, ptr %source
  store i8 %small, ptr %target
  br label %done
number:
  %large = load i64, ptr %source
  store i64 %large, ptr %target
  br label %done
block:
  call ptr $memcpy(ptr %target, ptr %source, i64 %size)
  br label %done
done:
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %m
  br i1 %more, label %row, label %exit
exit:
  ret void
}
