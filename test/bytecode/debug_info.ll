; Each kind of debug information that release 22 encodes in binary.
@total = internal global i64 0, !dbg !0
define i32 @sum(ptr %n, i32 %c) !dbg !10 {
entry:
  #dbg_value(ptr %n, !20, !DIExpression(DW_OP_deref, DW_OP_plus_uconst, 8, DW_OP_LLVM_fragment, 0, 32), !30)
  br label %loop, !dbg !30
loop:
  %i = phi i32 [0, %entry], [%j, %loop]
  #dbg_label(!21, !31)
  #dbg_value(i32 %i, !22, !DIExpression(), !31)
  %j = add i32 %i, 1, !dbg !32
  %d = icmp slt i32 %j, %c
  br i1 %d, label %loop, label %out, !llvm.loop !40
out:
  ret i32 %j, !dbg !30
}
!llvm.dbg.cu = !{!2}
!llvm.module.flags = !{!5}
!0 = !DIGlobalVariableExpression(var: !1, expr: !DIExpression())
!1 = distinct !DIGlobalVariable(name: "total", scope: !6, file: !3, line: 2, type: !7, isLocal: true, isDefinition: true)
!2 = distinct !DICompileUnit(language: DW_LANG_C11, file: !3, producer: "clang", isOptimized: true, emissionKind: FullDebug, nameTableKind: None, globals: !{!0})
!3 = !DIFile(filename: "d.c", directory: "/src")
!5 = !{i32 2, !"Debug Info Version", i32 3}
!6 = !DINamespace(name: "space", scope: null)
!7 = !DIDerivedType(tag: DW_TAG_typedef, name: "word", baseType: !8)
!8 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!10 = distinct !DISubprogram(name: "sum", scope: !3, file: !3, line: 3, type: !11, scopeLine: 3, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !2, retainedNodes: !{!19})
!11 = !DISubroutineType(cc: DW_CC_normal, types: !{!8, !12, null})
!12 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !13, size: 64, dwarfAddressSpace: 1)
!13 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "node", file: !3, line: 1, size: 192, flags: DIFlagPublic | DIFlagTypePassByValue, elements: !{!14, !15})
!14 = !DIDerivedType(tag: DW_TAG_member, name: "next", baseType: !12, size: 64)
!15 = !DIDerivedType(tag: DW_TAG_member, name: "v", baseType: !16, size: 128, offset: 64)
!16 = !DICompositeType(tag: DW_TAG_array_type, baseType: !8, size: 128, elements: !{!17})
!17 = !DISubrange(count: 4)
!19 = !DIImportedEntity(tag: DW_TAG_imported_module, scope: !10, entity: !6, file: !3, line: 4)
!20 = !DILocalVariable(name: "n", arg: 1, scope: !10, file: !3, line: 3, type: !12, flags: DIFlagArtificial)
!21 = !DILabel(scope: !23, name: "out", file: !3, line: 5)
!22 = !DILocalVariable(name: "i", scope: !23, file: !3, line: 3, type: !8)
!23 = distinct !DILexicalBlock(scope: !10, file: !3, line: 5, column: 1)
!24 = !DILexicalBlockFile(scope: !23, file: !3, discriminator: 2)
!30 = !DILocation(line: 3, column: 1, scope: !10)
!31 = !DILocation(line: 5, column: 1, scope: !23)
!32 = !DILocation(line: 6, column: 1, scope: !24)
!40 = distinct !{!40, !31, !32, !41, !42}
!41 = !{!"llvm.loop.mustprogress"}
!42 = !{!"llvm.loop.unroll.disable"}
